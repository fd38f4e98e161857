format_version: 1
path:
- [0.4, 0.1, 0.3]
- [0.5, -0.2, 0.4]
