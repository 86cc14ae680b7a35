"""Files as people save them, read into typed Polars frames. docs/tables.md gives the rules.

`read_table` is the short way. A command uses `load_table`, which also tells what was done::

    table = load_table("train.csv", ReadOptions(drop=["notes"]), verbatim=["Species"])
    target = table.find("Species")                     # the name as the file has it
    table.frame[target].dtype                          # numbers or words: a hint at the task
    table = table.with_targets([target], labels=True)  # rows without a target are gone
    X, y = table.frame.drop(target), table.frame[target]
    schema = table.remember(Schema.infer(X))           # store this one in the model
    for note in table.notes: print(note.text)

    new = load_table("new.csv", schema=schema, verbatim=["id"])
    write_csv(new.verbatim.with_columns(prediction=predict(new.frame)), sys.stdout.buffer)
"""

from ranvier.data.reading.names import find_column
from ranvier.data.reading.options import Note, ReadOptions
from ranvier.data.reading.table import Table, load_table, read_table
from ranvier.data.reading.writing import write_csv

__all__ = ["Note", "ReadOptions", "Table", "find_column", "load_table", "read_table", "write_csv"]
