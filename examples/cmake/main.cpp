#include <iostream>
#include <scanify/scanify.hpp>

int main(int count, char** words) {
  if (count != 3 && count != 4) {
    std::cerr << "usage: convert-example IN OUT [TARGET]\n";
    return 2;
  }
  try {
    scanify::Options options;
    options.verify = scanify::can_verify();
    if (count == 4) options.target = words[3];
    const scanify::Report report = scanify::convert_file(words[1], words[2], options);
    std::cout << scanify::to_json(report);
  } catch (const scanify::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
