"""What an output file's name asks for."""

from __future__ import annotations

from pathlib import Path

from mpisearch.errors import InputError

TEXT, CSV, TSV, JSON, NPZ, PARQUET = "text", "csv", "tsv", "json", "npz", "parquet"
_BY_SUFFIX = {
    **{".csv": CSV, ".tsv": TSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON},
    **{".npz": NPZ, ".parquet": PARQUET, ".pq": PARQUET},
}
# Any other name, such as scores.out, gets text.
_OTHER_FORMATS = """
    npy pt pth ckpt safetensors onnx pb tfrecord tfrecords h5 hdf hdf5 nc zarr mat pkl pickle joblib
    feather arrow ipc orc avro msgpack bson cbor db sqlite sqlite3 duckdb sql rds rda rdata dta sav
    xls xlsx xlsm xlsb ods doc docx odt rtf pdf png jpg jpeg svg html htm xml yaml yml toml arff
    zip tar tgz gz bz2 xz lzma zst zstd lz4 br 7z rar
"""
OTHER_FORMATS = frozenset(f".{suffix}" for suffix in _OTHER_FORMATS.split())
NOT_TEXT = OTHER_FORMATS | {".npz", ".parquet", ".pq"}


def output_kind(name: str | None, asked: str | None) -> tuple[str, bool]:
    """Also whether it is gzipped."""
    path = Path((name or "").lower())
    zipped = path.suffix == ".gz"
    suffix = Path(path.stem).suffix if zipped else path.suffix
    kind = _BY_SUFFIX.get(suffix)
    if suffix in OTHER_FORMATS or (zipped and kind in (NPZ, PARQUET)):
        raise InputError(
            f"cannot write {suffix}{'.gz' * zipped} files; end the name in .txt, .csv, .tsv or "
            ".jsonl, with or without .gz, or in .npz or .parquet"
        )
    if kind and asked and kind != asked:
        raise InputError(f"--{asked} does not go with the name {name}")
    return kind or asked or TEXT, zipped
