import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from zs_robot.environments import maze
from zs_robot.environments.grid_worlds import four_rooms
from zs_robot.environments.registry import make_environment, require
from zs_robot.environments.spaces import Actions, Spaces
from zs_robot.errors import InputError
from zs_robot.fb.model_free.collector import play
from zs_robot.fb.model_free.replay import Replay


class Fixed(gymnasium.Env):
    def __init__(self, observations, actions=None):
        self.observation_space, self.action_space = observations, actions or spaces.Discrete(2)


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def test_four_rooms_has_its_doors_and_exact_values():
    world = four_rooms()
    assert len(world.cells) == 68
    corner, far = 0, 67
    values = world.optimal_values(np.eye(68)[far], 0.9)
    assert values[far] == pytest.approx(10)
    assert values[corner] == pytest.approx(10 * 0.9**15)  # paid from the 16th step on
    assert world.successors[corner].tolist() == [0, 8, 0, 1, 0]


def test_a_wall_cancels_a_move_and_an_edge_stops_one():
    starts = np.array([(0.2, 0.0), (0.2, 0.3), (0.2, 0.5), (0.7, 1.0), (0.98, 0.3)])
    ends = maze.step(starts, np.full(5, 1), np.random.default_rng(0))
    assert (ends == starts).all(1).tolist() == [True, True, False, True, False]
    assert ends[-1, 0] == 1
    assert maze.observe(ends).sum(1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("space", "image", "vector"),
    [
        (spaces.Discrete(4, start=-1), None, 4),
        (spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)]), None, 7),
        (spaces.Box(-1, 1, (6, 5)), None, 30),
        (pixels(128), None, 128),
        (pixels(7, 7, 5), (7, 7, 5), 0),
        (pixels(4, 84, 84), (84, 84, 4), 0),
        (pixels(2, 20, 30, 3), (20, 30, 6), 0),
        (pixels(210, 160), (70, 53, 1), 0),
        (spaces.Dict(angle=spaces.Box(0, 1, (2,)), view=pixels(9, 9, 3)), (9, 9, 3), 2),
    ],
)
def test_observations_become_rows(space, image, vector):
    described = Spaces.of(Fixed(space))
    layout = Spaces.model_validate_json(described.model_dump_json()).state
    assert (layout.image, layout.vector) == (image, vector)
    space.seed(0)
    rows = layout.encode([space.sample() for _ in range(20)])
    assert rows.shape == (20, layout.pixels + vector)
    assert len(np.unique(rows, axis=0)) > 3


def test_features_see_the_achieved_goal_and_nothing_sees_the_desired_one():
    box = spaces.Box(0, 1, (2,))
    keys = {"observation": spaces.Box(0, 1, (5,)), "achieved_goal": box, "desired_goal": box}
    described = Spaces.of(Fixed(spaces.Dict(keys)))
    assert described.state.vector == 5
    assert described.outcome.encode([{"achieved_goal": [0.5, 1]}]).tolist() == [[0.5, 1]]


def test_actions_cover_their_space():
    for space in (spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(3)):
        actions = Actions.of(space)
        decoded = [actions.decode(index) for index in range(actions.size)]
        assert all(space.contains(action) for action in decoded)
        assert len(np.unique(decoded, axis=0)) == actions.size
    box = Actions.of(spaces.Box(np.float32([0, -4]), np.float32([1, 2])))
    assert box.decode(np.array([-1, 1])).tolist() == [0, 2]


def test_what_cannot_be_used_is_refused_by_name():
    box = spaces.Box(0, 1, (2,))
    for make, text in [
        (lambda: Spaces.of(Fixed(spaces.Text(5))), "cannot observe Text"),
        (lambda: Spaces.of(Fixed(spaces.Box(0, 1, (200, 200)))), "not 40000"),
        (lambda: Spaces.of(Fixed(box, spaces.Box(-np.inf, 1, (2,)))), "bounded"),
        (lambda: Spaces.of(Fixed(box, spaces.MultiBinary(40))), "limit is 512"),
        (lambda: Spaces.of(Fixed(box)).state.encode([[1, 2, 3]]), r"shape \(2,\)"),
        (lambda: Spaces.of(Fixed(box)).state.encode([[1, np.nan]]), "not finite"),
        (lambda: Spaces.of(Fixed(spaces.Discrete(3))).state.encode([3]), "outside"),
        (lambda: make_environment("CartPol-v1"), "CartPole"),
        (lambda: make_environment("absent:Thing-v0"), "absent"),
        (lambda: require("absent"), r"pip install '\.\[experiments\]"),
    ]:
        with pytest.raises(InputError, match=text):
            make()


def test_a_full_replay_never_steps_from_one_episode_into_another():
    replay, rng = Replay(50), np.random.default_rng(0)
    for number in range(30):
        replay.add({"state": 100 * number + np.arange(rng.integers(2, 12))})
    copy = Replay(50)
    copy.extend(replay.export())
    for one in (replay, copy):
        rows, states = one.draw(500, rng), one["state"]
        assert (states[one.ahead(rows)] == states[rows] + 1).all()
        assert (states[one.ahead(rows, 99)] // 100 == states[rows] // 100).all()
    assert sorted(copy["state"]) == sorted(replay["state"])


def test_episodes_end_where_the_environment_ends_them():
    poles = [make_environment("CartPole-v1") for _ in range(3)]
    push = lambda states: np.ones(len(states), int)  # noqa: E731
    for episode in play(poles, Spaces.of(poles[0]), push, 100, np.random.default_rng(0)):
        steps = len(episode["state"]) - 1
        assert 5 < steps < 15
        assert episode["terminal"].tolist() == [False] * steps + [True]
        assert episode["reward"].tolist() == [0] + [1] * steps


def test_pacman_passes_over_the_positions_of_its_pellets():
    game = make_environment("zs_robot/Pacman-v0").unwrapped
    game.reset()
    places = np.array([game.step(3)[0]["achieved_goal"] for _ in range(5)])
    assert len(game.pellets) == 150
    assert places[-1, 0] < places[0, 0]
    assert abs(game.pellets - places[-1]).max(1).min() <= 4


def test_the_walkers_rewards_are_those_of_dm_control(monkeypatch):
    monkeypatch.setattr("zs_robot.environments.walker._HOLD", 1)
    walker, rng = make_environment("zs_robot/Walker-v0").unwrapped, np.random.default_rng(0)
    walker.reset(seed=0)
    tasks = [require("dm_control.suite.walker").PlanarWalker(speed) for speed in (0, 1, 8)]
    for _ in range(60):
        rewards = walker.step(rng.uniform(-1, 1, 6))[1]
        assert rewards[:3] == pytest.approx([t.get_reward(walker._walker.physics) for t in tasks])
