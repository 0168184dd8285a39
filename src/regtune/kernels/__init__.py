"""Compiled primitives: matrix formats, losses, the penalty and the duality gap."""
