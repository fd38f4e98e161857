# A task for the UR5e. Send it with `zs-robot task`, or load it in the console. Units: metres.
format_version: 1
goal:
  position: [0.4, -0.45, 0.3]
obstacles:
- shape: cylinder
  position: [0.5, -0.15, 0.25]
  size: [0.1, 0.1, 0.5]
