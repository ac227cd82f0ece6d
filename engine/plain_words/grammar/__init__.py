"""Reads rules in English without a model. Each phrase stands beside the function for its meaning.

Start at `parser`, which gives the notation, and `reader`, which applies it. From the smallest
phrases to the largest, the modules are `nouns`, `comparisons`, `qualities`, `shapes`, `demands`,
`statements`, `cell_lists`, `rows`, `sentences` and `other_checks`.

A rule is drafted only if every word is read and there is one reading. So there are two ways to say
no. `need` drops a reading that the words cannot have. A `Question` keeps one that they may have,
and then no other reading is drafted either. Never settle an ambiguity with `need`, since that
leaves the field to the rival reading.
"""
