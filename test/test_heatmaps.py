import numpy as np

from zs_robot import Formula, Goal, Overlay, RewardSamples
from zs_robot.console.spatial.heatmaps import LAYERS, Square
from zs_robot.control.pipeline import task_encoder
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.view import ArmHeatmaps
from zs_robot.kinds.diff_drive.view import BaseHeatmaps

AT_ORIGIN = np.zeros(3), np.array([0, 0, 0, 1.0])


def level_at(heat, point):
    size = len(heat.levels)
    return heat.levels.ravel()[np.linalg.norm(heat.square.grid(size) - point, axis=1).argmin()]


def test_every_map_is_high_on_a_hill_and_blank_out_of_reach(model):
    top, points = (
        [0.2, -0.5, 0.3],
        model.arm.description.workspace.sample(5000, np.random.default_rng(0)),
    )
    task = RewardSamples(points, np.exp(-20 * ((points - top) ** 2).sum(1)))
    vector = task_encoder(model).encode(task, None).setpoint.latent.task_vector[0]
    renderer, square = ArmHeatmaps(lambda: model), Square(np.array([0, 0, 0.3]), 0.85)
    renderer.set_task(task)
    maps, _ = renderer.draw(square, vector, *AT_ORIGIN)
    for layer in LAYERS:
        assert level_at(maps[layer], top) > 0.8
        assert level_at(maps[layer], [-0.5, 0.2, 0.3]) < level_at(maps[layer], top) - 0.25
        assert np.isnan(level_at(maps[layer], [0.8, 0.8, 0.3]))

    renderer.set_overlay(Overlay([top], [-1]))
    maps, _ = renderer.draw(square, None, *AT_ORIGIN)
    assert list(maps) == ["Asked"]
    assert level_at(maps["Asked"], top) < 0.3

    renderer.set_overlay(None)
    renderer.set_task(Formula("-distance(0.2, -0.5, 0.3)"))
    asked = renderer.draw(square, None, *AT_ORIGIN)[0]["Asked"]
    assert level_at(asked, top) > 0.95 > 0.4 > level_at(asked, [-0.5, 0.2, 0.3])


def test_a_base_s_maps_turn_and_move_with_it():
    model, position = Model.load("turtlebot3"), np.array([5.0, 2.0, 0.0])
    step = 0.6 * model.base.reach
    vector = np.pad(model.networks().backward(np.float32([[step, 0, 0]]))[0], (0, 9))
    renderer, facing_y = BaseHeatmaps(lambda: model), np.array([0, 0, 1, 1]) / 2**0.5
    ahead, behind = position + np.array([0, step, 0]), position - np.array([0, step, 0])
    renderer.set_task(Goal(ahead))
    maps, _ = renderer.draw(Square(position, 4 * step), vector, position, facing_y)
    for layer in LAYERS:
        assert level_at(maps[layer], ahead) > level_at(maps[layer], behind) + 0.25
    assert np.isnan(maps["Value"].levels[0, 0])
