format_version: 1
reward:
- [0.4, 0.1, 0.3, 1.0]
- [0.5, -0.2, 0.4, 1.0e-07]
