#include "src/cli/run.hpp"

int main(int count, char** words) { return scanify::run_program({words + 1, words + count}); }
