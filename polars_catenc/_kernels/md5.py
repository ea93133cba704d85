"""MD5 (RFC 1321) of many short strings at once. Each operation of the algorithm is one NumPy call.

It is several times as fast per string as `KeyExpr.compute_hash`, but costs a fixed 0.3 ms per 64-byte block.
"""

import math

import numpy as np
import polars as pl

from polars_catenc._core.statistics import Array

_INITIAL_STATE = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
_CONSTANTS = [np.uint32(abs(math.sin(step + 1)) * 2**32 // 1) for step in range(64)]
_ROTATIONS = ((7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21))  # by round
_WORD_ORDERS = ((1, 0), (5, 1), (3, 5), (7, 0))  # by round: step i reads word (i * stride + offset) % 16
_BLOCK_WORDS = 16
_LENGTH_WORD = 14  # in the last block of a message

type MessageWords = dict[int, Array]  # by index in the padded message; a word that is absent is zero


def compute_md5_suffixes(texts: pl.Series, digits: int, prefix: str) -> Array:
    """The last `digits` (at most 15) hex digits of the MD5 of `prefix + text`, as an int64 for each text.

    `texts` is a non-empty String column without nulls.
    """
    words, last_blocks = _build_message_words(texts, prefix.encode())
    state = [np.full(len(texts), value, np.uint32) for value in _INITIAL_STATE]
    for block in range(last_blocks.max() + 1):
        increments = _compress_block(state, words, block)
        for register, increment in zip(state, increments, strict=True):
            register += increment * (last_blocks >= block) if block else increment
    last_bytes = np.stack(state[2:], axis=1).astype("<u4", copy=False)
    suffixes: Array = last_bytes.view(">i8")[:, 0] & (16**digits - 1)
    return suffixes


def _build_message_words(texts: pl.Series, prefix: bytes) -> tuple[MessageWords, Array]:
    """The words of each padded message, and the index of its last block."""
    array = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())  # large_string: contiguous text
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(array) + 1]
    lengths = np.diff(offsets) + len(prefix)
    width = int(lengths.max()) // 4 * 4 + 4

    # Each row reads `width` bytes around its text. The prefix and the padding replace those of other rows.
    text_bytes = np.frombuffer(data_buffer or b"", np.uint8)
    data = np.concatenate([np.zeros(len(prefix), np.uint8), text_bytes, np.zeros(width, np.uint8)])
    windows = np.ndarray((len(data) - width + 1,), f"V{width}", data, strides=(1,))
    messages = windows[offsets[:-1]].view("<u4").reshape(len(lengths), -1)
    words = dict(enumerate(np.ascontiguousarray(messages.T)))
    _apply_padding(words, lengths, prefix)

    bit_counts = lengths.astype(np.uint32) << 3
    last_blocks = (bit_counts + 64) >> 9
    for block in range(last_blocks.max() + 1):
        index = block * _BLOCK_WORDS + _LENGTH_WORD
        words[index] = words.get(index, 0) + bit_counts * (last_blocks == block)
    return words, last_blocks


def _apply_padding(words: MessageWords, lengths: Array, prefix: bytes) -> None:
    """Overwrites the bytes before each text with `prefix`, and those after it with 0x80 and zeros."""
    width, min_length = 4 * len(words), int(lengths.min())
    text_masks = np.tri(width, k=-1, dtype=np.uint8) * 0xFF  # one row for each message length
    fixed_bytes = np.eye(width, dtype=np.uint8) * 0x80
    text_masks[:, : len(prefix)], fixed_bytes[:, : len(prefix)] = 0, list(prefix)
    has_one_length = min_length == lengths.max()
    for index, word in words.items():
        is_uniform = has_one_length or 4 * index + 4 <= min_length
        if not is_uniform or 4 * index < len(prefix) or index == len(words) - 1:
            rows = min_length if is_uniform else lengths
            word &= text_masks.view("<u4")[:, index].take(rows)
            word |= fixed_bytes.view("<u4")[:, index].take(rows)


def _compress_block(state: list[Array], words: MessageWords, block: int) -> list[Array]:
    """What one block adds to each register of `state`. In-place operations keep the arrays in the cache."""
    a, b, c, d = (register.copy() for register in state)
    scratch = np.empty_like(a)
    for step, constant in enumerate(_CONSTANTS):
        round_index = step // 16
        _mix_registers(round_index, b, c, d, scratch)
        a += scratch
        a += constant
        stride, offset = _WORD_ORDERS[round_index]
        if (word := words.get(block * _BLOCK_WORDS + (step * stride + offset) % _BLOCK_WORDS)) is not None:
            a += word
        rotation = _ROTATIONS[round_index][step % 4]
        np.left_shift(a, rotation, out=scratch)
        a >>= 32 - rotation
        a |= scratch
        a += b
        a, b, c, d = d, a, b, c
    return [a, b, c, d]


def _mix_registers(round_index: int, b: Array, c: Array, d: Array, out: Array) -> None:
    """Writes the round's function F, G, H or I of the RFC to `out`."""
    match round_index:
        case 0:
            np.bitwise_xor(c, d, out=out)
            out &= b
            out ^= d
        case 1:
            np.bitwise_xor(b, c, out=out)
            out &= d
            out ^= c
        case 2:
            np.bitwise_xor(b, c, out=out)
            out ^= d
        case _:
            np.invert(d, out=out)
            out |= b
            out ^= c
