import pytest

from zs_robot import InputError
from zs_robot.tasks.sample_file import NoHeightError, SampleFile

CLEAN = "x,y,z,reward\n0.4,-0.2,0.3,1.5\n0.5,0.1,0.2,0\n"


def read(tmp_path, content):
    (tmp_path / "r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return SampleFile(tmp_path / "r.csv").samples(("x", "y", "z"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("\n", ",,\n,,,,,\n"),
        "Rewards, by hand\n\n" + CLEAN,
        "# " + CLEAN + "# the end\n",
        CLEAN.partition("\n")[2],
        "#,x,y,z,reward\n#1,0.4,-0.2,0.3,1.5\n#2,0.5,0.1,0.2,0\n",
        "Run 3\n" + CLEAN.partition("\n")[2],
        CLEAN + "#0.9,0.9,0.9,9\n# 0.9,0.9,0.9,9\n#TODO\n## more\n#\n",
        "x;y;z;reward\n0,4;-0,2;0,3;1,500\n0,5;0,1;0,2;0\n",
        "x;y;z;reward\n0.4;-0.2;0.3;1.500\n0.5;0.1;0.2;0\n",
        "# on Monday, by hand, for a test\n" + CLEAN.partition("\n")[2],
        'note,Reward,z (m),y,x\n"a, b",1.5,0.3,-0.2,0.4\n,0,0.2,0.1,0.5',
        '"x","y","z","reward"\n"0,4","-0,2","0,3","1,5"\n"0,5","0,1","0,2","0"\n',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    samples = read(tmp_path, content)
    assert samples.positions.tolist() == [[0.4, -0.2, 0.3], [0.5, 0.1, 0.2]]
    assert samples.rewards.tolist() == [1.5, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y,z,reward\n", "empty"),
        (CLEAN.replace("reward", "value"), "no column is named 'reward'"),
        (CLEAN.replace("x,", "x (mm),"), "no column is named 'x'"),
        (CLEAN.replace("reward", "reward,X"), "two columns named 'x'"),
        (CLEAN.replace("1.5", "high"), "line 2: reward is 'high'"),
        (CLEAN.replace(",1.5", ""), "line 2: reward is missing"),
        (CLEAN.replace(".", ","), "line 2 has 8 values"),
        (CLEAN.replace(",", ";").replace("1.5", "1,500"), "line 2: reward is '1,500'"),
        (CLEAN.replace("0.4", "#DIV/0!"), "line 2: x is '#DIV/0!'"),
        (CLEAN.replace("1.5", "nan"), "not finite"),
        (CLEAN.replace("0.4", "nan"), "line 2: x is 'nan'"),
        (CLEAN.replace("0.4", "1e300"), "sample"),
        (CLEAN.replace("0.4", "0_4"), "line 2: x is '0_4'"),
        (CLEAN.replace("0.4", "#ÜBERLAUF!"), "line 2: x is '#ÜBERLAUF!'"),
        (CLEAN + "#N/A,#N/A,#N/A,#N/A\n", "line 4: x is '#N/A'"),
        ('x,y,z,reward\n1,1,0,"2,500"\n2,2,0,700\n', "line 2: reward is '2,500'.*thousands"),
        ("x;y;z;reward\n1;1;0;2.500\n2;2;0;700\n", "line 2: reward is '2.500'.*thousands"),
        ("x;y;z;reward\n0,5;1;0;700\n2;2;0;2.500\n", "line 3: reward is '2.500'.*thousands"),
        ("x\ty\tz\treward\n1\t1\t0\t2,500\n2\t2\t0\t7\n", "thousands"),
        ("x;y;z;reward\n1;1;0;2.500.000\n2;2;0;7\n", "line 2: reward is '2.500.000'"),
        ("0.4,0.3,2\n0.5,0.1,0.2,0\n0.1,0.1,0.2,1\n", "line 1: reward is missing"),
        ("0.4,0,3,0.1,2\n0.5,0.1,0.2,0\n0.1,0.1,0.2,1\n", "line 1 has 5 values"),
        ("0.4 0.3 2\n0.5 0.1 0.2 0\n0.1 0.1 0.2 1\n", "line 1: reward is missing"),
        ("x,y,z,reward,note\n1,1,0,2,500,\n2,2,0,7,low\n", "lines 2 and 3 have different"),
        ("x,y,z,reward,weight\n1,1,0,2,5\n2,0,7,5\n", "lines 2 and 3 have different"),
        ("0.1,0.1,0.2,9\n" + CLEAN, "line 1 is a sample"),
        ("id,x,y,z,reward\n#7,1,1,1,9\nb,2,2,2,1\nc,3,3,3,0\n", "line 2 begins with '#'"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_file_with_no_height_is_read_only_for_the_floor(tmp_path):
    with pytest.raises(NoHeightError, match="no column is named 'z'"):
        read(tmp_path, "Costs, by hand, today\nreward;Y;x\n1,5;-2;4\n0;1;5\n")
    samples = SampleFile(tmp_path / "r.csv").samples(("x", "y"))
    assert samples.positions.tolist() == [[4, -2, 0], [5, 1, 0]]
    assert samples.rewards.tolist() == [1.5, 0]


def test_columns_may_be_named_after_any_features(tmp_path):
    def read_for_a_dog(text):
        (tmp_path / "r.csv").write_text(text)
        return SampleFile(tmp_path / "r.csv").samples(("vx", "height", "FL_height"))

    samples = read_for_a_dog("Trial 3\nReward;fl_height;VX (m/s)\n1;0,1;0,5\n0;0;2\n")
    assert [(name, *values) for name, values in samples.features.items()] == [
        ("FL_height", 0.1, 0),
        ("vx", 0.5, 2),
    ]
    assert samples.rewards.tolist() == [1, 0]
    noted = read_for_a_dog("remarks,vx,reward,\nslow,0.5,0\n,2,1\n")
    assert (noted.features["vx"].tolist(), noted.rewards.tolist()) == ([0.5, 2], [0, 1])
    with pytest.raises(InputError, match=r"'heigth' is no feature.*height"):
        read_for_a_dog("vx,heigth,reward\n0,0,0\n1,1,1\n")
    with pytest.raises(InputError, match="no column is named 'reward'"):
        read_for_a_dog("0,0,0,0\n1,1,1,1\n")


def test_an_arms_position_may_come_with_features_and_with_other_columns(tmp_path):
    def names(text):
        (tmp_path / "r.csv").write_text(text)
        return "".join(SampleFile(tmp_path / "r.csv").samples((*"xyz", "tilt")).features)

    assert names(CLEAN.partition("\n")[2]) == "xyz"
    assert names("id,z,y,x,reward\na,0,0,0,0\nb,1,1,1,1\n") == "xyz"
    assert names("id,Tilt,z,y,x,reward\na,0,0,0,0,0\nb,1,1,1,1,1\n") == "xyztilt"
    assert names("tilt,z,reward\n0,0,0\n1,1,1\n") == "tiltz"
    with pytest.raises(InputError, match="'tlit' is no feature"):
        names("tlit,z,reward\n0,0,0\n1,1,1\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("# a remark", None),
        (" 0,5 ; 0 ;0;−7;a", None),
        ("0,5;0;0;2.500;a", "line 2502: reward is '2.500'.*thousands"),
        ("0.5;0;0;7;a", "line 2502: x is '0.5'"),
        ("0,5;0;0;inf;a", "line 2502: reward is 'inf'"),
        ("0,5;0;0;7;a;1", "line 2502 has 6 values"),
        ("0,5;0;7;1", None),
        ('0,5;0;0;7;"a', None),
    ],
)
def test_one_odd_line_in_a_long_file_is_judged_as_in_a_short_one(tmp_path, line, message):
    rows = [f"0,5;0;0;{number};a" for number in range(3000)]
    text = "\n".join(["x;y;z;reward;note", *rows[:2500], line, *rows[2500:]])
    if message:
        with pytest.raises(InputError, match=message):
            read(tmp_path, text)
    else:
        rewards = read(tmp_path, text).rewards.tolist()
        assert rewards[:2500] + rewards[-500:] == list(range(3000))
        assert len(rewards) == 3000 + (not line.startswith("#"))
