"""Service units for several machines, and a trial of them on one. None of this is in the wheel."""
