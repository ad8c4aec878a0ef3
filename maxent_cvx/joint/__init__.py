"""The maximum-entropy joint distribution of variables with given marginals.

After H. Larralde, "Maximum Entropy distributions of correlated variables with prespecified marginals".
"""

from maxent_cvx.joint.distribution import Distribution
from maxent_cvx.joint.moments import Expectation, Moment, expectation
from maxent_cvx.joint.result import JointDistribution
from maxent_cvx.joint.routes import correlation_range, joint_distribution

__all__ = [
    "Distribution",
    "Expectation",
    "JointDistribution",
    "Moment",
    "correlation_range",
    "expectation",
    "joint_distribution",
]
