from support.app_driver import engine, launch_app, working_directory

__all__ = ["engine", "launch_app", "working_directory"]
