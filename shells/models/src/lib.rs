//! Provider codecs and the model catalog for flynn, free of I/O.
