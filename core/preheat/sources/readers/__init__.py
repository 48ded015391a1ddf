"""One file becomes the text that a person sees on opening it. `formats` chooses the reader."""
