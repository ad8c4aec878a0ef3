"""A problem in plain arrays, with the steps that rewrite it and the certificate that checks its answer."""
