"""The suites that come with gpu-matrix. They run inside cells; shipped.yaml says how."""
