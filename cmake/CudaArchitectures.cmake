# Chooses the GPUs that kernels are compiled for. Each gets real code (SASS), because a driver cannot compile the PTX of
# a toolkit that is newer than itself. The newest also gets PTX, for later cards.

# Sets `result` to the numbers of the cards in this machine, such as 80;89.
function(cards_seen result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE listed RESULT_VARIABLE failed ERROR_QUIET TIMEOUT 60)
  set(cards "")
  if(NOT failed)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${listed}")
    list(TRANSFORM cards REPLACE "\\." "")
  endif()
  set(${result} "${cards}" PARENT_SCOPE)
endfunction()

# Sets `result` to a value for CMAKE_CUDA_ARCHITECTURES. `gpus` is a value of DNNSWEEP_GPUS.
function(choose_cuda_architectures result nvcc gpus)
  if(NOT gpus MATCHES "^(auto|all|quick)$")
    message(FATAL_ERROR "DNNSWEEP_GPUS is auto, all or quick, not '${gpus}'. CMAKE_CUDA_ARCHITECTURES takes numbers.")
  endif()
  execute_process(COMMAND "${nvcc}" --list-gpu-code OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" known "${listed}")

  set(chosen "")
  if(NOT gpus STREQUAL "all")
    cards_seen(chosen)
  endif()
  foreach(card IN LISTS chosen)
    if(NOT card IN_LIST known)
      message(STATUS "${nvcc} does not know this machine's sm_${card}")
      set(chosen "")
    endif()
  endforeach()
  if(NOT chosen AND gpus STREQUAL "quick")
    set(chosen 90)
  elseif(NOT chosen)
    foreach(architecture IN LISTS known)
      if(architecture GREATER_EQUAL 75)
        list(APPEND chosen ${architecture})
      endif()
    endforeach()
  endif()

  list(REMOVE_DUPLICATES chosen)
  list(SORT chosen COMPARE NATURAL)
  list(POP_BACK chosen newest)
  list(TRANSFORM chosen APPEND -real)
  set(${result} ${chosen} ${newest} PARENT_SCOPE)
endfunction()
