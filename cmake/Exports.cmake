# Writes a version script that exports what some headers declare in the namespace tercet, and nothing else.
# usage: cmake -DHEADERS=a.hpp;b.hpp -DOUTPUT=FILE -P Exports.cmake
# The patterns are mangled names, in which an identifier follows its length. One that matches nothing does no harm.

set(word "[A-Za-z_][A-Za-z_0-9]*")
foreach(header ${HEADERS})
  file(READ ${header} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX MATCHALL "\n(class|struct) ${word} [:{f]" types "${text}")
  string(REGEX MATCHALL "\n[^ \n#][^\n(]*[ *&]${word}\\(" functions "${text}")
  string(REGEX MATCHALL "\nnamespace (tercet::)?${word}" spaces "${text}")
  list(TRANSFORM spaces REPLACE ".*[ :]" "")
  list(TRANSFORM types REPLACE "^\n[a-z]+ (${word}).*" "\\1")
  list(TRANSFORM functions REPLACE ".*[ *&](${word})\\($" "\\1")
  list(APPEND names ${spaces} ${types} ${functions})
endforeach()
list(REMOVE_DUPLICATES names)

# The operators on Dim: plus, minus, multiply and divide.
set(script "{\n  global:\n    _ZN6tercetplE*; _ZN6tercetmiE*; _ZN6tercetmlE*; _ZN6tercetdvE*;\n")
foreach(name ${names})
  string(LENGTH ${name} length)
  string(APPEND script "    _ZN6tercet${length}${name}*; _ZNK6tercet${length}${name}*; _ZT?N6tercet${length}${name}E;\n")
endforeach()
file(WRITE ${OUTPUT} "${script}  local:\n    *;\n};\n")
