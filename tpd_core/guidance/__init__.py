"""The maths of TPD and the choice of passes, shared by every host."""
