"""`python -m zs_robot`."""

from zs_robot.cli.entry import main

if __name__ == "__main__":
    main()
