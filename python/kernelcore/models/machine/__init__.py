"""Any smooth loss, by descent in the kernel's space."""
