"""Answers as they are stored: compressed against the words that all of them share.

What is left is little more than their numbers, and it unpacks to the very text that was sent.
"""

from collections.abc import Iterable

import zstandard

# Part of the stored format: with one byte changed, no stored answer could be read.
_WORDS = zstandard.ZstdCompressionDict(
    b"""\
Picked at random for a routine check.
Its observer looked again, and stands by it.
 is outside the program's range, It is probably Possibly wrong
The outside estimate does not speak against it.
The other readings of this event The visit's other quantities This site's other readings
 point to a lower value. point to a higher value.: the true value would be about
 in centimetres, not millimetres
A trace: more than nothing, but too little to measure.
It is below the limit of detection, so the true value is at
 ten times too large a false zero a repeat of the reading before
 the total of several days entered under the wrong day
 further from the true value than the tolerance allows read at the top of the water's curve (the meniscus)
The model is untrained: it has not yet learned from this program's verified readings.
The model has learned from this program's readings, but from no verdicts yet.
"name":"","error_probability":0.0,"frequency":0.,"likely_instead":[{"name":"","probability":0.}],\
"correction":null,\
"count_too_high":null,"reasons":["It is on % of lists like this one.
"correction":{"value":,"probability":0.,"error_type":"unit"},\
"needs_verification":true,"flag_reason":"likely_error",\
"prompt":{"code":"unknown","text":" is unexpected. Please look again at the reading, and at what you typed.",\
"suggestion":null}}"flag_reason":"audit","scale":"log1p","imprecise":0.0,"sign":0.0,"10_times_too_small":0.0,
Nothing suggests a mistake.",\
"model_version":1,"error_probability":0.00,"error_types":{"none":0.99,"unit":0.0,\
"meniscus":0.0,"10_times_too_large":0.0,"false_zero":0.0,"stuck":0.0,"several_days":0.0,"wrong_day":0.0,\
"unknown":0.00},"true_value":{"mode":0.0,"median":0.0,"mean":0.0,"interval":[0.0,0.0],"scale":"linear",\
"components":[{"error_type":"none","weight":0.99,"mean":0.0,"sd":0.0},{"error_type":"unknown","weight":0.00,\
"mean":0.0,"sd":0.0}],"decimals":0},"expected_error":0.00,"community":{"everyone":1.0},"correction":null,\
"reasons":["Probably right. If not, it may be wrong in no usual way.",\
"Nearby readings at about the same time do not speak against it."],\
"needs_verification":false,"flag_reason":null,"prompt":null}""",
    zstandard.DICT_TYPE_RAWCONTENT,
)
_WORDS.precompute_compress(level=3)


def pack(texts: Iterable[str]) -> list[bytes]:
    compressor = zstandard.ZstdCompressor(dict_data=_WORDS)  # no two threads may share one
    return [compressor.compress(text.encode()) for text in texts]


def unpack(packed: Iterable[bytes]) -> list[str]:
    decompressor = zstandard.ZstdDecompressor(dict_data=_WORDS)
    return [decompressor.decompress(one).decode() for one in packed]
