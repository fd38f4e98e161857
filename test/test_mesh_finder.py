import pytest

from zs_robot import InputError
from zs_robot.robots.importing.meshes import MeshFinder
from zs_robot.robots.urdf import parse_xml

ARM, HAND = "package://arm/meshes/base.stl", "package://hand/meshes/base.stl"


@pytest.fixture
def find(tmp_path):
    """Creates `files`, and resolves the collision meshes `names` of a URDF in src/arm/urdf."""

    def find(names, files, folders=(), packages={}, visual=""):  # noqa: B006
        texts = dict.fromkeys(files, "") | {
            f"{folder}/package.xml": f"<package><name>{name}</name></package>"
            for folder, name in packages.items()
        }
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        mesh = '<{0}><geometry><mesh filename="{1}"/></geometry></{0}>'.format
        links = "".join(
            f"<link>{mesh('collision', n)}{mesh('visual', visual)}</link>" for n in names
        )
        robot, urdf = parse_xml(f"<robot>{links}</robot>"), tmp_path / "src/arm/urdf/arm.urdf"
        finder = MeshFinder(robot, urdf, [tmp_path / folder for folder in folders])
        return [str(finder.find(name).relative_to(tmp_path)) for name in names]

    return find


@pytest.mark.parametrize(
    ("hand", "folders", "packages"),
    [
        ("far/hand", ["src/arm", "far/hand"], {}),
        ("far/hand", ["far/hand"], {}),
        ("far/hand", ["far/hand/meshes", "src/arm/meshes"], {}),
        ("far/hand", ["far"], {}),
        ("far/download", ["src/arm", "far/download"], {}),
        ("far/download", ["far/download"], {"far/download": "hand"}),
        ("src/hand", [], {}),
    ],
)
def test_each_package_keeps_its_own_mesh(find, hand, folders, packages):
    files = ["src/arm/meshes/base.stl", f"{hand}/meshes/base.stl"]
    assert find([ARM, HAND], files, folders, packages) == files


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ([ARM, HAND], {}),
        ([ARM, HAND], {"folders": ["src/arm"]}),
        ([HAND], {"visual": ARM}),
        ([HAND], {"packages": {"src/arm": "arm"}}),
    ],
)
def test_another_packages_mesh_never_stands_in(find, names, options):
    with pytest.raises(InputError, match=f"{HAND} is missing"):
        find(names, ["src/arm/meshes/base.stl"], **options)


def test_guesses_must_be_unambiguous(find):
    with pytest.raises(InputError, match="may be any of"):
        find([HAND], ["a/base.stl", "b/base.stl"], ["a", "b"])
    with pytest.raises(InputError, match="another mesh has this name"):
        find(["package://hand/left/base.stl", "package://hand/right/base.stl"], [], ["a"])
    assert find([HAND], [], ["a"], visual="package://hand/visual/base.stl") == ["a/base.stl"]


def test_a_renamed_package_is_found_and_a_given_folder_goes_first(find):
    assert find([HAND], ["src/arm/meshes/base.stl"]) == ["src/arm/meshes/base.stl"]
    assert find([ARM], ["mended/base.stl"], ["mended"]) == ["mended/base.stl"]
