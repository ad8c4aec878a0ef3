"""maxent_cvx"""
