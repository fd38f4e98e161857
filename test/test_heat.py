import numpy as np

from zs_robot import Controller, Overlay, RewardSamples
from zs_robot.console.heatmap import LAYERS, HeatmapRenderer, Square


def level_at(heat, point):
    size = len(heat.levels)
    return heat.levels.ravel()[np.linalg.norm(heat.square.grid(size) - point, axis=1).argmin()]


def test_every_map_is_high_on_a_hill_and_blank_out_of_reach(model):
    top, points = (
        [0.2, -0.5, 0.3],
        model.arm.description.workspace.sample(5000, np.random.default_rng(0)),
    )
    task = RewardSamples(points, np.exp(-20 * ((points - top) ** 2).sum(1)))
    vector = Controller.load("ur5e").task_encoder.objective(task).setpoint.latent.task_vector[0]
    renderer, square = HeatmapRenderer(lambda: model), Square(np.array([0, 0, 0.3]), 0.85)
    renderer.take_task(task)
    maps, _ = renderer.draw(square, vector, None)
    for layer in LAYERS:
        assert level_at(maps[layer], top) > 0.8
        assert level_at(maps[layer], [-0.5, 0.2, 0.3]) < level_at(maps[layer], top) - 0.25
        assert np.isnan(level_at(maps[layer], [0.8, 0.8, 0.3]))

    renderer.take_overlay(Overlay([top], [-1]))
    maps, _ = renderer.draw(square, None, None)
    assert list(maps) == ["ActiveTask"]
    assert level_at(maps["ActiveTask"], top) < 0.3
