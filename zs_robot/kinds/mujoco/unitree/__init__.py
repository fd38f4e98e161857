"""`zs_unitree`: the bridge between our topics and the low-level ones of a Unitree Go2."""
