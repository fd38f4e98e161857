import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from zs_robot import InputError, RewardFunction
from zs_robot.evaluation.suite import load_suite
from zs_robot.evaluation.video import HEIGHT, WIDTH, graphics, write_video


def frames_of(path):
    if path.suffix == ".mp4":
        _, *frames = imageio_ffmpeg.read_frames(path)
        return [np.frombuffer(frame, np.uint8).reshape(HEIGHT, WIDTH, 3) for frame in frames]
    with Image.open(path) as image:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


@pytest.mark.parametrize("name", ["video.mp4", "video.GIF"])
def test_a_video_shows_the_arm_moving(model, new_run, tmp_path, name):
    try:
        with graphics():
            episode = new_run()
    except InputError as error:
        pytest.skip(str(error))
    episode.controller.set_task(RewardFunction(lambda p: -p[:, 1]))
    episode.run(0.39)
    write_video([load_suite(model, "assisted").clip("reward", episode)], tmp_path / name)
    frames = np.array(frames_of(tmp_path / name), int)[:, 40:-40]  # less the captions
    assert len(frames) == 8
    assert (np.abs(frames[-1] - frames[0]).max(-1) > 60).mean() > 0.005
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("name", "message"), [("a.avi", "must end in"), ("b/a.gif", "no folder")])
def test_a_bad_name_is_refused_before_any_episode(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_video(map(pytest.fail, ["an episode was run"]), tmp_path / name)
