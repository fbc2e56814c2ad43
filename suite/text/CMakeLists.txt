dnnsweep_library(text SOURCES quantity.cpp table.cpp text_file.cpp timestamp.cpp utf8.cpp words.cpp)
