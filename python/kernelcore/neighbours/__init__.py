"""The samples that a formula correlates most: their spaces, their order and the searches."""
