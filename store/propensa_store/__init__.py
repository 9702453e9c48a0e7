"""Everything that Propensa keeps: settings, tables, queries and the job state machine."""
