// Input for "clang++ -std=c++17 -O2 -c": the compiler is the workload.
// A word index, instantiated over several containers and counter types.
#include <algorithm>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

template <template <class...> class Map, class Count> class WordIndex
{
  public:
    explicit WordIndex(const std::string &text)
    {
        std::istringstream in(text);
        for (std::string word; in >> word;)
            counts_[word] += 1;
    }

    std::string ranking() const
    {
        std::vector<std::pair<std::string, Count>> rows(counts_.begin(), counts_.end());
        std::sort(rows.begin(), rows.end());
        std::stable_sort(rows.begin(), rows.end(),
                         [](const auto &a, const auto &b) { return a.second > b.second; });
        std::ostringstream out;
        for (const auto &[word, count] : rows)
            out << word << ' ' << count << '\n';
        return out.str();
    }

  private:
    Map<std::string, Count> counts_;
};

std::string rankings(const std::string &text)
{
    return WordIndex<std::map, std::uint32_t>(text).ranking() +
           WordIndex<std::unordered_map, double>(text).ranking();
}
