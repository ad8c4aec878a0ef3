"""`python -m maxent_cvx` is the command line."""

from maxent_cvx.cli import main

raise SystemExit(main())
