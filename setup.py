"""Hand the requirements in settings.ini to setuptools."""

from configparser import ConfigParser, ExtendedInterpolation
from pathlib import Path

from setuptools import setup

settings = ConfigParser(interpolation=ExtendedInterpolation())
settings.read_string(Path(__file__).with_name("settings.ini").read_text("utf-8"))
setup(install_requires=settings["requirements"]["install"], extras_require=dict(settings["extras"]))
