# Pick the cube, carry it upright and place it: zs-robot task examples/pick_and_place.yaml
format_version: 2
kind: tabletop
sequence:
- formula: -abs(object_z - 0.15)
  time_limit: 40
- object_goal: {position: [0.45, 0.15, 0.15]}
  constraint: tilt < 0.1 and object_z > 0.08
  speed: 0.15
  time_limit: 40
- object_goal: {position: [0.45, 0.15, 0.02]}
  time_limit: 40
