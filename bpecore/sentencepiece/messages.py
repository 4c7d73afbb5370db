"""Making protobuf classes at run time, so that there is no generated code to go out of date."""

from __future__ import annotations

from typing import Any

from .._util import import_module


def new_file(name: str, purpose: str) -> Any:
    """Return an empty description of one of sentencepiece's .proto files."""
    try:
        descriptors = import_module("google.protobuf.descriptor_pb2")
    except ImportError as error:
        raise ImportError(f"{purpose} needs protobuf: run `pip install protobuf`") from error
    return descriptors.FileDescriptorProto(name=name, package="sentencepiece")


def classes_of(file: Any) -> dict[str, Any]:
    """Define a file's messages in a pool of their own, where sentencepiece's cannot clash."""
    pool = import_module("google.protobuf.descriptor_pool").DescriptorPool()
    class_of = import_module("google.protobuf.message_factory").GetMessageClass
    pool.Add(file)
    classes = {}
    for name, message in pool.FindFileByName(file.name).message_types_by_name.items():
        classes[name] = class_of(message)
        for inner in message.nested_types:
            setattr(classes[name], inner.name, class_of(inner))
    return classes
