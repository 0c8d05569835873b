// Never run: a few lines that make a compiler inline a great deal of the standard library.
#include <map>
#include <regex>
#include <string>

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape)
{
	std::map<std::string, int> counts;
	for (int i = 1; i < argc; i++)
		counts[std::regex_replace(argv[i], std::regex("[0-9]+"), "#")]++;
	return static_cast<int>(counts.size());
}
