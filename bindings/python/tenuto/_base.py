"""Stands in for the extension's class while the methods for it are written. _base.pyi says what that has."""


class Base:
    pass
