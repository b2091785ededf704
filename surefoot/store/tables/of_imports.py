"""Tables of cursors, and of how far each import has come."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Table, Text

from surefoot.store.tables.columns import DiagnosticText, Json, KeptJson, metadata

cursors = Table(
    "cursors",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("per", Text, primary_key=True),  # tells apart the sources of one step
    Column("collection", Text, nullable=False),
    Column("field", Text, nullable=False),
    Column("value", KeptJson, nullable=False),
    Column("moved_at", Double, nullable=False),
)

imports = Table(
    "imports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("work", Text, nullable=False),
    Column("flow", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("per", Text, nullable=False),
    Column("collection", Text, nullable=False),
    Column("field", Text, nullable=False),
    Column("phase", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("written_at", Double, nullable=False),  # when it last merged records
    Column("was_reset", Boolean, nullable=False),  # the cursor that it began with has been forgotten
    Column("start", KeptJson),  # the stored cursor that it began with
    Column("greatest", KeptJson),
    Column("after", Text, nullable=False),  # the last key that its phase has dealt with
    Column("change", BigInteger, nullable=False),  # the collection's last change when it began
    Column("seen", BigInteger, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("deleted", BigInteger, nullable=False),
    Column("pages", BigInteger, nullable=False),
    Column("unmapped", Json, nullable=False),  # the fields of `field_map` that no record has had
    Column("reason", DiagnosticText),  # why it is partial
    Index("imports_by_run", "run_id"),
    Index("imports_by_work", "work"),
    Index("imports_by_step", "flow", "step", "written_at"),
    Index("imports_by_phase", "phase"),
)

import_keys = Table(
    "import_keys",
    metadata,
    Column("import_id", Text, primary_key=True),
    Column("key", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
)

imported_files = Table(
    "imported_files",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("folder", Text, primary_key=True),  # a digest of the server, the folder and the collection
    Column("name_digest", Text, primary_key=True),
    Column("name", KeptJson, nullable=False),
    Column("stamp", Text, nullable=False),  # its size and time when it was last read
    Column("sha256", Text, nullable=False),
    Column("work", Text, nullable=False),  # of the step that imported it
    Column("created", BigInteger),  # null until its records are merged
    Column("updated", BigInteger),
    Column("gone_at", Double),  # since when it is no longer in the folder
    Index("imported_files_by_work", "work"),
    Index("imported_files_by_age", "gone_at"),
)

folder_leases = Table(
    "folder_leases",
    metadata,
    Column("flow", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("folder", Text, primary_key=True),
    Column("work", Text, nullable=False),
    Column("holder", Text, nullable=False),  # one attempt
    Column("expires_at", Double, nullable=False),
)
