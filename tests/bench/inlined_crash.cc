// Dies with 200 threads, each deep in a query engine that the optimiser has inlined throughout.
// Takes a seed, which picks each thread's plan, so that no two crashes are alike.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <pthread.h>
#include <random>
#include <string>
#include <unistd.h>
#include <variant>
#include <vector>

namespace engine
{

constexpr int THREADS = 200, STAGES = 4;
std::atomic<int> waiting;

struct Row {
	std::string name;
	long amount;
};

using Rest = std::function<long(const Row &)>;

struct Sort {
	long operator()(std::vector<Row> &rows, const Rest &rest) const
	{
		std::sort(rows.begin(), rows.end(),
			  [&](const Row &a, const Row &b) { return rest(a) < b.amount; });
		return rows.front().amount;
	}
};

struct Sum {
	long operator()(std::vector<Row> &rows, const Rest &rest) const
	{
		return std::accumulate(rows.begin(), rows.end(), 0L,
				       [&](long sum, const Row &row) { return sum + rest(row); });
	}
};

struct Filter {
	long operator()(std::vector<Row> &rows, const Rest &rest) const
	{
		return std::count_if(rows.begin(), rows.end(),
				     [&](const Row &row) { return rest(row) > 0; });
	}
};

struct Group {
	long operator()(std::vector<Row> &rows, const Rest &rest) const
	{
		auto before = [&](const Row &a, const Row &b) { return rest(a) < b.amount; };
		std::map<Row, long, decltype(before)> groups(before);
		for (const Row &row : rows)
			groups[row] += row.amount;
		return static_cast<long>(groups.size());
	}
};

using Stage = std::variant<Sort, Sum, Filter, Group>;
using Plan = std::vector<Stage>;

long execute(const Plan &plan, size_t stage, long (*finish)())
{
	if (stage == plan.size())
		return finish();
	std::vector<Row> rows{ { "north", 1 }, { "south", 2 } };
	Rest rest = [&](const Row &row) { return row.amount + execute(plan, stage + 1, finish); };
	return std::visit([&](const auto &step) { return step(rows, rest); }, plan[stage]) + 1;
}

long wait_for_ever()
{
	waiting++;
	return pause();
}

long crash()
{
	while (waiting < THREADS - 1)
		usleep(1000);
	usleep(20000);
	static const long *volatile nowhere;
	return *nowhere; // NOLINT(clang-analyzer-core.NullDereference)
}

Plan make_plan(std::mt19937 &random)
{
	const Stage stages[] = { Sort{}, Sum{}, Filter{}, Group{} };
	Plan plan(STAGES);
	std::generate(plan.begin(), plan.end(),
		      [&] { return stages[random() % std::size(stages)]; });
	return plan;
}

void *work(void *plan)
{
	execute(*static_cast<const Plan *>(plan), 0, wait_for_ever);
	return nullptr;
}

} // namespace engine

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape)
{
	using namespace engine;
	std::mt19937 random(argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0);
	std::vector<Plan> plans(THREADS);
	std::generate(plans.begin(), plans.end(), [&] { return make_plan(random); });
	pthread_attr_t small_stack; // keeps the core small
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 32768);
	for (int i = 1; i < THREADS; i++) {
		pthread_t thread;
		pthread_create(&thread, &small_stack, work, &plans[i]);
	}
	return static_cast<int>(execute(plans[0], 0, crash));
}
