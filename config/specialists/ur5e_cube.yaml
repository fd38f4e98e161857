robot: 7fa249daacd0ba0e
returns:
  0.540 < object_x < 0.640 and 0.040 < object_y < 0.140: 0.7823
  (object_y + 0.25) / 0.5: 0.8226
  object_z > 0.145: 0.8223
  1 - distance(0.420, 0.140) / 0.400 - 3 * (-0.020 < object_y < 0.020 and object_x < 0.560): 0.8076
  near(distance(0.580, 0.120), 0.120, 0.032): 0.803
  1 - abs(object_x - 0.540 + object_y - 0.040) / 0.400: 0.8688
  max(0.4 * near(distance(0.620, -0.120), 0, 0.060), near(distance(0.420, 0.080), 0, 0.060)): 0.8027
  near(distance(0.580, 0.040, 0.120), 0, 0.060): 0.7958
  cos(4 * (object_yaw - 0.7)): 0.7532
  0.8 * (object_x - 0.25) / 0.5 + 0.2 * cos(4 * (object_yaw - 0.7)): 0.8305
