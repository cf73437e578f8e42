"""Tables in text, workbooks and Parquet: their layout, the parser and the writer."""
