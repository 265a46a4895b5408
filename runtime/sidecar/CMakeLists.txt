add_library(resass-sidecar STATIC
  Arguments.cpp Evaluate.cpp Expr.cpp ExprText.cpp Json.cpp LatestValues.cpp Validate.cpp)
target_link_libraries(resass-sidecar PRIVATE resass-support nlohmann_json::nlohmann_json)
