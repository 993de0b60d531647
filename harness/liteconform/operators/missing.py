"""What has no reference, and why. LiteRT's kernels stand in for these, and the manual lists them."""

from liteconform.model.graph import BUILTINS

_STABLEHLO = [name for name in BUILTINS.values() if name.startswith("STABLEHLO_") and name != "STABLEHLO_COMPOSITE"]

WITHOUT_REFERENCE: dict[str, list[str]] = {
    "Their results are random, so no one answer is right.": ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"],
    "They work on strings, or on tables of them.": [
        *("HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "HASHTABLE_LOOKUP", "SKIP_GRAM")
    ],
    "Only TFLite's own hash function defines it.": ["LSH_PROJECTION"],
    "LiteRT has no kernel for them.": ["CALL", "CONCAT_EMBEDDINGS", "DELEGATE"],
    "Today's exporters don't write them by default.": [
        *("BIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN", "EMBEDDING_LOOKUP_SPARSE", "REDUCE_WINDOW")
    ],
    "LiteRT runs only a few of them, and exporters turn nearly all into the operators above.": _STABLEHLO,
}
"""The builtin operators that have no entry, by the reason."""

FORMS_WITHOUT_REFERENCE = {
    "REDUCE_PROD in int8 and int16": "TFLite rescales after each factor, so its error has no bound that could fail.",
    "An LSTM in int16, or in int8 with a peephole or a projection": "We have derived no bound for those kernels.",
    "An LSTM with layer normalisation": "Dividing by a deviation near zero magnifies errors without a bound.",
    "A body that has NMS, TOPK_V2, ARG_MAX, ARG_MIN or state": "Ties and state inside a subgraph can't be followed.",
    "QUANTIZE from int32": "Today's exporters don't write it.",
    "STRIDED_SLICE with `offset` beside a mask": "No converter writes it.",
    "Shuffled weights, and fused activations other than the RELUs": "Today's exporters don't write them.",
    "Strings, bfloat16 and 8-bit floats": "NumPy has no such type, so they can't be traced.",
}
"""The forms of operators that their entries don't cover, each with the reason."""
