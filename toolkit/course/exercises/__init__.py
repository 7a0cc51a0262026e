"""One module for each lesson, `lessonNN.py`, whose list `EXERCISES` holds its exercises."""
