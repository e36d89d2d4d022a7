"""The inputs of the fuzzers: some files, each behind a line "#--- NAME". The first is the one to open."""

SEPARATOR = b"\n#--- "


def join(files):
    return b"".join(SEPARATOR + name.encode() + b"\n" + content for name, content in files.items())


def split(bundle):
    parts = (part.split(b"\n", 1) for part in bundle.split(SEPARATOR)[1:])
    return {name.decode(): content for name, content in parts}
