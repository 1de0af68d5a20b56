"""The engine on the C++ core. No other code makes its tiles or passes them to it."""
