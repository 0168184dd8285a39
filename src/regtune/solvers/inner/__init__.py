"""The inner solvers of Newton's method. Each minimizes a quadratic model plus the penalty:

minimize over δ:   gᵀδ + δᵀHδ / 2 + λ Ω(β + δ)
"""
