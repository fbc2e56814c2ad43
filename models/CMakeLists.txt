add_subdirectory(graph)

dnnsweep_library(models
  SOURCES buildable.cpp case.cpp config_json.cpp family.cpp keys.cpp user_graph.cpp user_source.cpp vision.cpp
          interned_string.cpp labels.cpp
          fc.cpp cnn.cpp rnn.cpp transformer.cpp llama.cpp
          densenet121.cpp mobilenet.cpp resnet50.cpp retinanet.cpp squeezenet.cpp transformer_base.cpp
  LINKS dnnsweep::graph)
