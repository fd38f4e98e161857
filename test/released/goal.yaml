format_version: 1
goal:
  position: [0.4, -0.45, 0.3]
  orientation: [1.0, 0.0, 0.0, 0.0]
obstacles:
- shape: cylinder
  position: [0.5, -0.15, 0.25]
  size: [0.1, 0.1, 0.5]
  orientation: [0.0, 0.0, 0.0, 1.0]
overlay:
- [0.4, 0.1, 0.3, -2.0]
- [0.5, -0.2, 0.4, -1.0]
