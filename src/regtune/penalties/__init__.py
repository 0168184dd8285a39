"""Ω(β), which a strength λ multiplies. A penalty never sees X or y."""
