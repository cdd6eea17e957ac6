"""Packs a text by LZW and then by Huffman's code, and unpacks it again. Strings, dicts, bits and a tree."""

import heapq
from collections import Counter

WORDS = "the a of to and in that is was for on with as by at from river stone light wind road night king ship".split()


def make_text(count):
    state, words = 7, []
    for index in range(count):
        state = (state * 48271) % 2147483647
        word = WORDS[min(state % len(WORDS), state // 97 % len(WORDS))]
        words.append(word.capitalize() + "." if index % 11 == 10 else word)
    return " ".join(words)


def lzw_pack(text, room=4096):
    table, codes, phrase = {chr(code): code for code in range(256)}, [], ""
    for letter in text:
        longer = phrase + letter
        if longer in table:
            phrase = longer
        else:
            codes.append(table[phrase])
            if len(table) < room:
                table[longer] = len(table)
            phrase = letter
    return codes + [table[phrase]]


def lzw_unpack(codes, room=4096):
    table = [chr(code) for code in range(256)]
    phrases = [table[codes[0]]]
    for code in codes[1:]:
        last = phrases[-1]
        phrase = table[code] if code < len(table) else last + last[0]
        if len(table) < room:
            table.append(last + phrase[0])
        phrases.append(phrase)
    return "".join(phrases)


class Node:
    __slots__ = ("symbol", "zero", "one")

    def __init__(self, symbol, zero=None, one=None):
        self.symbol, self.zero, self.one = symbol, zero, one

    def assign(self, codes, bits=0, length=0):
        if self.zero is None:
            codes[self.symbol] = bits, length
        else:
            self.zero.assign(codes, bits << 1, length + 1)
            self.one.assign(codes, bits << 1 | 1, length + 1)
        return codes


def huffman_tree(symbols):
    heap = [(count, symbol, Node(symbol)) for symbol, count in Counter(symbols).items()]
    heapq.heapify(heap)
    while len(heap) > 1:
        (a, first, zero), (b, _, one) = heapq.heappop(heap), heapq.heappop(heap)
        heapq.heappush(heap, (a + b, first, Node(None, zero, one)))
    return heap[0][2]


def huffman_pack(symbols, tree):
    codes, packed, pending, count = tree.assign({}), [], 0, 0
    for symbol in symbols:
        bits, length = codes[symbol]
        pending, count = pending << length | bits, count + length
        while count >= 8:
            count -= 8
            packed.append(pending >> count)
            pending &= (1 << count) - 1
    return bytes(packed + [pending << 8 - count])


def huffman_unpack(packed, tree, count):
    symbols, node = [], tree
    for byte in packed:
        for shift in range(7, -1, -1):
            node = node.one if byte >> shift & 1 else node.zero
            if node.zero is None:
                symbols.append(node.symbol)
                node = tree
    return symbols[:count]


def main():
    text = make_text(1_500_000)
    codes = lzw_pack(text)
    tree = huffman_tree(codes)
    packed = huffman_pack(codes, tree)
    print(len(text), len(packed), lzw_unpack(huffman_unpack(packed, tree, len(codes))) == text)


if __name__ == "__main__":
    main()
