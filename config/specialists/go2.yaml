robot: be9c915ef56578d8
returns:
  near(vx, 1, 0.4) * near(wz, 0.8, 0.5): 0.9466
  near(vx, 0.4, 0.25) * near(height, 0.22, 0.04): 0.9295
  near(vy, 0.4, 0.25) * near(roll, 0.15, 0.12): 0.9694
  near(pitch, 0.3, 0.1) * (height < 0.27): 0.9727
  vx > 1.5 and abs(wz) < 0.5: 0.9297
  vx < -0.4 and height < 0.25: 0.934
  (wz > 1.2) * near(pitch, -0.15, 0.15): 0.9882
  vy > 0.4 or vy < -0.4: 0.9749
  FL_height > 0.1: 0.97
  near(FR_height, 0.15, 0.06) * near(pitch, -0.2, 0.15): 0.9747
  RL_height > 0.08 and abs(vx) < 0.2: 0.9603
  near(wz, vx, 0.4) * (vx > 0.5): 0.9503
  near(roll, -0.15 * wz, 0.08) * (wz > 0.8): 0.9751
  near(vy, -vx, 0.2) * clip(vx / 0.4, 0, 1): 0.9355
  clip((FR_height - FL_height) / 0.15, 0, 1): 0.9899
