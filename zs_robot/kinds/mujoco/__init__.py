"""Any MuJoCo robot with servos, legged or fixed, which maximises rewards of its features."""
