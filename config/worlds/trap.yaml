# A dead end across the way from the origin to (3, 0). Units: metres, radians.
walls:     # from x, y to x, y
  - [0.8, 0.8, 1.9, 0.8]
  - [1.9, 0.8, 1.9, -0.8]
  - [1.9, -0.8, 0.8, -0.8]
