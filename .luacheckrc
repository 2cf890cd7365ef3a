-- What Redis gives a function library, and what library.py adds.
std = "lua51"
read_globals = { "redis", "cjson", "LIBRARY" }
max_line_length = 120
