"""Source code as values: reading it, changing it, and writing it back byte for byte.

A project is ``Files``, bytes by path, and a ``Patch`` holds the new bytes of those that change.
Nothing here touches the disk but ``apply``.

- ``files`` gives a file's text, lines and tree, and edits it in its own encoding and line ends.
- ``definitions``, ``names`` and ``imports`` tell what code defines, binds, reads and imports.
- ``layout`` changes indentation, and ``splicing`` puts the Python of a fence into a file.
- ``touched`` names the ``target``s that a patch changes, and ``merge`` joins two patches.
- ``diff`` turns a patch into the text that ``unified`` reads and writes, and back.
"""
